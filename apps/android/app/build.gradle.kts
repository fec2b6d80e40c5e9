plugins { alias(libs.plugins.android.application) }

android {
    namespace = "dev.edgeattn.app"
    compileSdk = 36
    defaultConfig {
        // `edgeattn bench --device android` looks for the app under this name.
        applicationId = "dev.edgeattn.app"
        minSdk = 29
        targetSdk = 36
        versionCode = 1
        versionName = "1"
    }
    // A debuggable app's Kotlin runs slowly, so `installRelease` has to work without a key of your own.
    buildTypes.getByName("release").signingConfig = signingConfigs.getByName("debug")
}

dependencies {
    providers.gradleProperty("edgeattn.runtimes").get().split(",").forEach {
        implementation(project(":edgeattn-$it"))
    }
}
